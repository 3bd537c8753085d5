"""Recording from a USRP."""
