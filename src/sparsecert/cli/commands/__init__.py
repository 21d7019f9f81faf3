"""One module for each command. Its function's parameters are its flags."""
