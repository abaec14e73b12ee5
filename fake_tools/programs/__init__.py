"""What each built-in stand-in answers: functions of the machine, the arguments and the variables."""
