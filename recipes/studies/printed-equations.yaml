title: "ASCBF's equations as printed, against their working readings"
set:
  model.name: retinanet-ascbf
variants:
  Working: {}
  Noise as printed (Eq. 1): {model.printed: [noise]}
  Ratio loss as printed (Eqs. 2, 3): {model.printed: [ratio]}
  Otsu as printed (Eq. 9): {model.printed: [otsu]}
  Fusion as printed (Eqs. 11-13): {model.printed: [fusion]}
  All as printed: {model.printed: true, paper: {ap: 26.2, fps: 26.57}}
