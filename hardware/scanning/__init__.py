"""Finding where a recording's channel is busy."""
