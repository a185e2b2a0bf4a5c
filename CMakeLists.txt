cmake_minimum_required(VERSION 3.16)
project(mopt_ros C CXX)

option(MOPT_ROS_WHEEL "Built by setup.py, which installs the Python code itself" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES builtin_interfaces std_msgs)

# The ROS wheels on PyPI export include folders of the machine that built them.
foreach(dependency builtin_interfaces service_msgs std_msgs)
  set(target ${dependency}::${dependency}__rosidl_generator_py)
  if(TARGET ${target})
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    if(folders MATCHES "^/opt/python/")
      set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
    endif()
  endif()
endforeach()

# Installs a program that calls the module's main(), as a console script would.
function(install_program name module destination)
  configure_file(cmake/program.py.in programs/${name} @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/programs/${name}" DESTINATION ${destination})
endfunction()

install_program(agent mopt_ros.nodes.agent lib/${PROJECT_NAME})
install_program(console mopt_ros.nodes.console lib/${PROJECT_NAME})
install_program(town_camera mopt_ros.sim.town.camera_node lib/${PROJECT_NAME})
install_program(plan_gazebo mopt_ros.sim.gazebo.launching lib/${PROJECT_NAME})
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

if(NOT MOPT_ROS_WHEEL)
  install_program(mopt mopt_ros.cli bin)
  # Not ament_python_install_package(): rosidl has already called it for this name. This comes
  # later, so our __init__.py replaces rosidl's empty one.
  install(DIRECTORY mopt_ros training/mopt_training DESTINATION "${PYTHON_INSTALL_DIR}"
    PATTERN "__pycache__" EXCLUDE)
  install(DIRECTORY models DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
