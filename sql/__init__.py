"""The SQL files, installed as package data."""
