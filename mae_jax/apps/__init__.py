"""What the commands do, as thin users of the library."""
