# Close-up photos, for the best names and boxes: a small head on a frozen DINOv2.
model:
  name: scout-accurate
data:
  size: 224
  fit: stretch
augment:
  zoom: [0.7, 1.25]
  aspect: 0.2
  background: 0.15
train:
  minutes: 15
  batch_size: 16
  lr: 1e-3
  views: 10
  validations: 3
predict:
  score_floor: 0.002
  nms_iou: 0.6
