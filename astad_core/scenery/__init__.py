"""The pieces of the generated street scenes. Positions are in metres: x to the right, y up, z ahead."""
