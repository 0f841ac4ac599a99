version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # Kindred RPCs share one answer: an outcome reads the same after Confirm, Cancel and Wait.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
