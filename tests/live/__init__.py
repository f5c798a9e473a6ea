"""Tests that sample real programs through BPF, and so need root."""
