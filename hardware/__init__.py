"""Real samples: files, noise, busy intervals, replay and the USRP recorder."""
