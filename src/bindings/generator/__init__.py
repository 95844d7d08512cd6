"""Generates the faces of the library from api.txt, constants.txt and a description of each foreign ABI."""
