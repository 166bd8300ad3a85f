# A tiny model is trained here, as part of the build. For your own, set `model` to its folder, and drop this command.
set(model ${CMAKE_CURRENT_BINARY_DIR}/model)
add_custom_command(OUTPUT ${model}/config.json DEPENDS reel-seq2seq numbers.tsv VERBATIM
                   COMMAND reel-seq2seq train --train ${CMAKE_CURRENT_SOURCE_DIR}/numbers.tsv --out ${model} --overwrite
                           --hidden 32 --steps 300 --validate-every 300 --lr 0.02 --dropout 0)

add_executable(reel-embedded main.cpp ${model}/config.json)
target_compile_definitions(reel-embedded PRIVATE MODEL="${model}")
set_source_files_properties(main.cpp PROPERTIES OBJECT_DEPENDS ${model}/config.json)
target_link_libraries(reel-embedded PRIVATE reel::models)
