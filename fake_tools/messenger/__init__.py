"""Have the running harness work out a stand-in's answer, so that the call starts no Python."""
