"""Recognising what the user passed, and choosing who reads it."""
