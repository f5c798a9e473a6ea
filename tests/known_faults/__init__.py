"""Tests of accuracy at the default settings that fail today. No script runs them: see docs/development.md."""
