title: ASCBF against other ways to a lighter RetinaNet (its Table 4)
scales:
  cpu: {model.backbone: resnet18.a1_in1k}  # the cpu recipes are already on MobileNetV4
variants:
  RetinaNet: {model.name: retinanet, paper: {ap: 25.6, fps: 20.41}}
  QueryDet: {model.name: querydet}
  MobileNetV4: {model.name: retinanet-mobilenetv4, model.backbone: mobilenetv4_conv_small.e2400_r224_in1k}
  ASCBF: {model.name: retinanet-ascbf, paper: {ap: 26.2, fps: 26.57}}
