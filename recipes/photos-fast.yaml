# Close-up photos, with a model small enough for a field device.
model:
  name: scout-fast
  positives: 24
data:
  size: 192
  fit: stretch
augment:
  zoom: [0.7, 1.3]
  aspect: 0.2
  hsv: [0.02, 0.3, 0.3]
  scenes: 0.35
  background: 0.2
train:
  minutes: 7
  batch_size: 32
  lr: 2e-3
  backbone_lr: 0.2
predict:
  score_floor: 0.02
  nms_iou: 0.6
  vote: true
  cautious: 1
