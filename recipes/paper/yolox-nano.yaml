# yolox-nano with the CLT-YOLOX paper's settings. Needs a GPU, and --weights yolox_nano.pth from
# github.com/Megvii-BaseDetection/YOLOX/releases (for a file older than August 2021, also set model.input to imagenet).
model:
  name: yolox-nano
data:
  all_classes: true
  split: "7:3"
  stratify: false
  size: 416
augment:
  zoom: [0.25, 2]
  aspect: 0.3
  hsv: [0.1, 0.7, 0.4]
  mosaic: 0.5
  mixup: 0.5
  mosaic_until: 0.7
train:
  needs_weights: true
  epochs: 150
  batch_size: 16
  frozen: 0.3333333333333333  # the first 50 epochs
  frozen_batch_size: 32
  optimizer: nesterov
  lr: 0.01
  lr_batch_size: 64
  momentum: 0.937
  weight_decay: 0.0005
  schedule: yolox
  warmup: 0.02  # 3 epochs
  clip: null
  ema: 0.9999
  validations: 15
predict:
  score_floor: 0.001
