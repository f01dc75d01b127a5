"""The families of voters, one file each, and what they share."""
