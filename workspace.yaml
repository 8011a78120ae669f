load_from:
  - python_module:
      module_name: panelgrove.definitions
