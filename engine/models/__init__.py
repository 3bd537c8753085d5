"""What is on the air: signals, channels, noise, and when the primary user is on."""
