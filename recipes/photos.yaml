# Close-up photos, for the best names and boxes: a small head on a frozen DINOv2.
model:
  name: scout-accurate
data:
  size: 224
  fit: stretch
augment:
  zoom: [0.55, 1.2]
  aspect: 0.2
  background: 0.25
train:
  minutes: 15
  batch_size: 32
  lr: 1e-3
  views: 10
  validations: 4
predict:
  score_floor: 0.02
  nms_iou: 0.6
  vote: true
  cautious: true
