"""Speed, memory and parity of the backends on this machine."""
