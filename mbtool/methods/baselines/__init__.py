"""The methods that the two papers compare with, one file each."""
