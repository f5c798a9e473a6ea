"""Tests that need no privilege, as they replay captures or read files."""
