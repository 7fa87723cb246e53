"""The SQLite store of leaves, classes, decisions and runs. It holds all of the SQL."""
