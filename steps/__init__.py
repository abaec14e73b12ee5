"""Every step and hook, behind one import."""
