"""Statistics that join what several receivers or relays observe."""
