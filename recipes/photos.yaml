# Close-up photos, for the best names and boxes: a small head on a frozen DINOv2.
model:
  name: scout-accurate
  positives: 40
data:
  size: 224
  fit: stretch
augment:
  zoom: [0.55, 1.2]
  aspect: 0.2
  scenes: 0.3
  background: 0.1
train:
  minutes: 5
  batch_size: 32
  lr: 1e-3
  views: 6
  validations: 2
  examples: true
predict:
  score_floor: 0.02
  nms_iou: 0.6
  vote: true
  cautious: 0.5  # clean leaves score far lower than pests, and a pest from afar a little lower
  second_look: true
