# A small ASCBF RetinaNet that learns the demo's synthetic pests from scratch.
model:
  name: retinanet-ascbf
  backbone: mobilenetv4_conv_small_035
  pretrained: false
  strides: [8, 16]
  width: 32
  depth: 2
  norm: batch
  frozen_stride: 0
  frozen_norm: false
data:
  size: 128
augment:
  turn: 1
  zoom: [0.85, 1.15]
train:
  epochs: 10
  batch_size: 16
  lr: 6e-3
  ema: 0.9
  validations: 3
