# RetinaNet on MobileNetV4, scaled to learn in minutes on two cores.
model:
  name: retinanet-mobilenetv4
  strides: [16, 32, 64]
  width: 128
  norm: batch
  frozen_stride: 8
  frozen_norm: false
data:
  size: 256
augment:
  zoom: [0.7, 1.3]
train:
  epochs: 16
  batch_size: 16
  validations: 2
predict:
  score_floor: 0.01
