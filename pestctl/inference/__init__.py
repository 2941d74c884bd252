"""From a photo to its detections, on checkpoints and exported files alike."""
