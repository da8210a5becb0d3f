"""What the coordinator and the sites both need: formulas, maths, the wire contract and trust."""
