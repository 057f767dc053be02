"""From the files and tables that users have, to labelled pixels."""
