"""From depth images to points: each piece of that geometry stands here, once."""
