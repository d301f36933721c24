Import:
  - configs/methods/orthonet/metafile.yml
  - configs/methods/fcanet/metafile.yml
  - configs/methods/wavelet_attention/metafile.yml
  - configs/methods/controls/metafile.yml
