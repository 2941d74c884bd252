# yolox-s from scratch on two cores, for many small insects in large photos, such as sticky traps.
model:
  name: yolox-s
data:
  fit: crops
  size: 192
  object_size: 22
augment:
  turn: 0.75
train:
  epochs: 1  # crops that cover each photo's area once
  batch_size: 8
  optimizer: adamw
  lr: 0.002
  frozen: 0
  validations: 1
predict:
  score_floor: 0.01
