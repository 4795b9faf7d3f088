set(MODULE_NAME BlobLRTSegment)

# `python -m Testing.modules.cmake_lists` rewrites both lists.
set(MODULE_PYTHON_SCRIPTS
  BlobLRTSegment.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/BlobLRTSegment.png
  Resources/UI/BlobLRTSegment.ui
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
