# Debian wants manual pages and changelogs compressed. CPack runs this on the files that it will pack.
file(GLOB_RECURSE files ${CPACK_TEMPORARY_DIRECTORY}/*/ocsampled.1 ${CPACK_TEMPORARY_DIRECTORY}/*/changelog)
execute_process(COMMAND gzip -9n ${files} COMMAND_ERROR_IS_FATAL ANY)
