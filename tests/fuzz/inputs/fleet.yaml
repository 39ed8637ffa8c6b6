seeds:
  - app in (x,y),search.keelson.dev/cluster notin (a, b),search.keelson.dev/owner=Job/a
  - search.keelson.dev/newer-than=7d,search.keelson.dev/order-by=created,search.keelson.dev/limit=5
  - eyJhIjoiMTIiLCJiIjoiOTAifQ
  - eyJydiI6ImV5SmhJam9pTVRJaUxDSmlJam9pT1RBaWZRIiwiY2x1c3RlciI6ImIiLCJjb250aW51ZSI6IngifQ
  - metadata.annotations.a.b/c
  - list.0.is
  - .list[?(@.type == "Ready")].is[-2:]
  - .metadata['annotations'].a\.b/c
findings:
  - eyJydiI6ImV5SmhJam9pTVRJaUxDSmlJam9pT1RBaWZRIiwiY2x1c3RlciI6ImIiLCJjb250aW51ZSI6IlwiIn0
words: >-
  search.keelson.dev/ name older-than order=desc count partial != == [*] [?(@ )] 36500d
  -9223372036854775808
