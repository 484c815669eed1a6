"""The clinical jobs that the box can do."""
