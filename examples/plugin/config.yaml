profiles:
  - plugins:
      - name: TeamNodes
      - name: CheapNodes
        weight: 5
        args: {label: price}
