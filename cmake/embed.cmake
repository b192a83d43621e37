# policyc_embed(TARGET FOLDER OUTPUT)
#
# Writes OUTPUT, which TARGET can include: one `{"name", "content"},` row for every file below FOLDER. It is made at
# configure time, so that linters find it before anything is built, and made again whenever one of the files changes.
function(policyc_embed target folder output)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*")
  set(rows "")
  foreach(name IN LISTS names)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${name}")
    file(READ "${folder}/${name}" content)
    string(APPEND rows "{\"${name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()

  set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
  file(WRITE "${generated}/${output}.new" "${rows}")
  file(COPY_FILE "${generated}/${output}.new" "${generated}/${output}" ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE "${generated}")
endfunction()
