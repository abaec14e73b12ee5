"""What each built-in stand-in answers, as a function of the machine, arguments and variables."""
