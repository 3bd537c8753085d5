"""The frame scheme: a radio that senses and transmits by turns as a primary user comes and goes."""
