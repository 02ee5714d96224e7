# Writes OUTPUT, a C file that holds FOLDER/page.html with its style sheets and scripts put inline.
# The page is cut in two where its data belongs.

file(READ ${FOLDER}/page.html page)
file(GLOB parts RELATIVE ${FOLDER} ${FOLDER}/*.css ${FOLDER}/*.js)
foreach(part ${parts})
  file(READ ${FOLDER}/${part} text)
  string(REPLACE "<link rel=\"stylesheet\" href=\"${part}\">" "<style>\n${text}</style>" page "${page}")
  string(REPLACE "<script src=\"${part}\"></script>" "<script>\n${text}</script>" page "${page}")
endforeach()

set(marker "<script type=\"application/json\" id=\"data\">")
string(FIND "${page}" "${marker}" marker_begin)
string(LENGTH "${marker}" marker_length)
math(EXPR cut "${marker_begin} + ${marker_length}")
string(SUBSTRING "${page}" 0 ${cut} before_data)
string(SUBSTRING "${page}" ${cut} -1 after_data)

set(source "#include \"host/report/page.h\"\n")
foreach(half before_data after_data)
  string(HEX "${${half}}" bytes)
  string(REGEX REPLACE "(..)" "0x\\1,\n" bytes "${bytes}")
  string(APPEND source "const unsigned char ipu_page_${half}[] = {\n${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
