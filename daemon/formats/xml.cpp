#include "daemon/formats/xml.hpp"

#include <expat.h>
#include <fmt/core.h>

#include <memory>

namespace spectrad {
namespace {

struct XmlWalk {
  std::vector<XmlElement> elements;
  Count depth = 0;
  bool takes_text = false;
};

std::string_view without_byte_order_mark(std::string_view bytes) {
  return bytes.substr(bytes.starts_with("\xff\xfe")       ? 2
                      : bytes.starts_with("\xef\xbb\xbf") ? 3
                                                          : 0);
}

}  // namespace

bool begins_as_xml(std::string_view bytes) {
  return without_byte_order_mark(bytes).starts_with('<');
}

std::vector<XmlElement> read_xml(std::string_view bytes) {
  bytes = without_byte_order_mark(bytes);
  // Writers declare UTF-8 and then write Latin-1, in which every byte is valid.
  const char* encoding = bytes.size() > 1 && bytes[1] == '\0' ? "UTF-16LE" : "ISO-8859-1";
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(encoding), XML_ParserFree);
  XmlWalk result;
  XML_SetUserData(parser.get(), &result);
  XML_SetStartElementHandler(parser.get(), [](void* own, const char* tag, const char** pairs) {
    XmlWalk& walk = *static_cast<XmlWalk*>(own);
    const std::string name = tag;
    XmlElement& element = walk.elements.emplace_back(XmlElement{name.substr(name.find(':') + 1)});
    for (; *pairs != nullptr; pairs += 2) element.attributes.add(pairs[0], pairs[1]);
    ++walk.depth;
    walk.takes_text = true;
  });
  XML_SetEndElementHandler(parser.get(), [](void* own, const char* /*tag*/) {
    XmlWalk& walk = *static_cast<XmlWalk*>(own);
    --walk.depth;
    walk.takes_text = false;
  });
  XML_SetCharacterDataHandler(parser.get(), [](void* own, const char* text, int length) {
    XmlWalk& walk = *static_cast<XmlWalk*>(own);
    if (walk.takes_text) walk.elements.back().text.append(text, length);
  });
  XML_Parse(parser.get(), bytes.data(), static_cast<int>(bytes.size()), 1);
  if (result.elements.empty() || result.depth > 0) {
    throw Refusal(fmt::format("its XML is damaged at line {}: {}",
                              XML_GetCurrentLineNumber(parser.get()),
                              XML_ErrorString(XML_GetErrorCode(parser.get()))));
  }
  return std::move(result.elements);
}

}  // namespace spectrad
