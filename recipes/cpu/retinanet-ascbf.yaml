# RetinaNet, scaled to learn in minutes on two cores.
model:
  name: retinanet-ascbf
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  strides: [16, 32, 64]
  width: 128
  norm: batch
  frozen_norm: false
data:
  size: 256
augment:
  turn: 0.5
  zoom: [0.7, 1.3]
train:
  epochs: 16
  batch_size: 16
  lr: 2e-3
  backbone_lr: 0.3
predict:
  score_floor: 0.01
