"""How a verdict is made: stages, cheapest first, fused into one probability and explained."""
