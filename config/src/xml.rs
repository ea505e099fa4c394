//! Hadoop's settings files, such as `core-site.xml`.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use quick_xml::encoding::DecodingReader;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Settings;

/// The maximum number of transitive includes, which also terminates an include cycle.
const MAX_INCLUDES: usize = 64;

type Cause = Box<dyn Error + Send + Sync>;

/// An unreadable or malformed settings file.
#[derive(Debug, thiserror::Error)]
#[error("cannot read settings from {}: {cause}", path.display())]
pub struct XmlError {
    path: PathBuf,
    cause: String,
}

impl Settings {
    /// Adds the properties in `path`. They override earlier ones that are not marked final.
    pub fn read_xml(&mut self, path: &Path) -> Result<(), XmlError> {
        Loader { settings: self, include_count: 0 }.load_file(path)
    }
}

#[derive(Default)]
struct Property {
    name: String,
    value: Option<String>,
    is_final: bool,
}

impl Property {
    /// Sets `field`, a child element or an attribute of `<property>`, to `text`.
    fn set(&mut self, field: &str, text: &str) {
        match field {
            "name" => text.trim().clone_into(&mut self.name),
            "value" => self.value = Some(text.to_owned()).filter(|value| !value.is_empty()),
            "final" => self.is_final = text.trim().eq_ignore_ascii_case("true"),
            _ => {}
        }
    }
}

struct Loader<'a> {
    settings: &'a mut Settings,
    include_count: usize,
}

impl Loader<'_> {
    fn load_file(&mut self, path: &Path) -> Result<(), XmlError> {
        self.parse_file(path).map_err(|cause| match cause.downcast() {
            Ok(include_error) => *include_error,
            Err(cause) => {
                let chain =
                    std::iter::successors(Some(&*cause as &dyn Error), |&error| error.source());
                let cause = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
                XmlError { path: path.to_owned(), cause }
            }
        })
    }

    fn parse_file(&mut self, path: &Path) -> Result<(), Cause> {
        let mut reader =
            Reader::from_reader(DecodingReader::new(BufReader::new(File::open(path)?)));
        reader.config_mut().expand_empty_elements = true;
        let (mut buffer, mut text, mut property) = (Vec::new(), String::new(), Property::default());
        let (mut depth, mut is_complete, mut is_included) = (0usize, false, true);
        let mut href = String::new();
        loop {
            buffer.clear();
            let is_first = reader.buffer_position() == 0;
            match reader.read_event_into(&mut buffer)? {
                Event::Decl(declaration) => {
                    // UTF-16 is detected from the first bytes, regardless of the declared encoding.
                    let decoder = reader.get_mut();
                    if let Some(encoding) = declaration.encoder()
                        && encoding.is_ascii_compatible()
                        && decoder.encoding().is_ascii_compatible()
                        && encoding != decoder.encoding()
                    {
                        // The decoder panics if it has read past the file's first `>`.
                        if !is_first || declaration.contains('>') {
                            Err("the encoding declaration is not at the start of the file")?;
                        }
                        decoder.set_encoding(encoding);
                    }
                }
                Event::Start(element) => {
                    text.clear();
                    match (element.local_name().as_ref(), depth) {
                        ("configuration", _) => {}
                        (other, 0) if self.include_count == 0 || other != "property" => {
                            Err(format!("expected <configuration>, but found <{other}>"))?
                        }
                        ("property", _) => property = parse_attributes(&element)?,
                        ("include", _) => {
                            let attribute = element.try_get_attribute("href")?;
                            let attribute = attribute.ok_or("<include> has no href attribute")?;
                            href = attribute.normalized_value(XmlVersion::Implicit1_0)?.into();
                            is_included = self.load_include(path, &href)?;
                        }
                        ("fallback", _) if is_included => {
                            reader.read_to_end_into(element.name(), &mut Vec::new())?;
                            continue;
                        }
                        ("fallback", _) => is_included = true,
                        _ => {}
                    }
                    depth += 1;
                }
                Event::End(element) => {
                    depth -= 1;
                    is_complete = depth == 0;
                    match element.local_name().as_ref() {
                        "property" => self.add_property(std::mem::take(&mut property))?,
                        "include" if !is_included => Err(format!("<include> {href} is missing"))?,
                        field => property.set(field, &text),
                    }
                }
                Event::Text(part) => text += &part.xml10_content(),
                Event::CData(part) => text += &part.xml10_content(),
                Event::GeneralRef(name) => {
                    text += &quick_xml::escape::unescape(&format!("&{};", name.xml10_content()))?;
                }
                Event::Eof if is_complete && depth == 0 => return Ok(()),
                Event::Eof => Err("the file ends before </configuration>")?,
                _ => {}
            }
        }
    }

    fn add_property(&mut self, Property { name, value, is_final }: Property) -> Result<(), Cause> {
        match value {
            Some(value) if name.is_empty() => Err(format!("the value `{value}' has no <name>"))?,
            Some(value) => self.settings.set_from_file(&name, value, is_final),
            None => {}
        }
        Ok(())
    }

    /// Loads the file that `<xi:include href="…">` names. Returns whether it exists.
    fn load_include(&mut self, from: &Path, href: &str) -> Result<bool, Cause> {
        self.include_count += 1;
        if self.include_count > MAX_INCLUDES {
            Err(format!("<include> {href:.200}: more than {MAX_INCLUDES} files are included"))?;
        }
        let path = from.parent().unwrap_or(from).join(href.strip_prefix("file:").unwrap_or(href));
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            _ => Ok(self.load_file(&path).map(|()| true)?),
        }
    }
}

fn parse_attributes(element: &BytesStart<'_>) -> Result<Property, Cause> {
    let mut property = Property::default();
    for attribute in element.attributes() {
        let attribute = attribute?;
        property.set(attribute.key.as_ref(), &attribute.normalized_value(XmlVersion::Implicit1_0)?);
    }
    Ok(property)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SITE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration>
  <!-- <property><name>a</name><value>off</value></property> -->
  <property>
    <name> fs.default.name </name>
    <value>hdfs://nn<!-- here -->:9000</value>
    <description>Not a <b>value</b></description>
  </property>
  <property><value>é&amp;&#9;<![CDATA[<]]></value><name>b</name><final>true</final></property>
  <property name="b" value="too late"/>
  <property name="c" value=" "/>
  <property><name>empty</name><value/></property>
</configuration>
"#;

    /// Writes `files` to one directory, and returns the settings loaded from the first.
    fn load_files(files: &[&[u8]]) -> Result<String, String> {
        let directory = tempfile::tempdir().unwrap();
        for (index, bytes) in files.iter().enumerate() {
            std::fs::write(directory.path().join(format!("{index}.xml")), bytes).unwrap();
        }
        let mut settings = Settings::default();
        settings.read_xml(&directory.path().join("0.xml")).map_err(|error| error.cause)?;
        assert_eq!(settings.iter_unread_keys().count(), 0);
        Ok(settings.iter().map(|(key, value)| format!("{key}={value};")).collect())
    }

    #[test]
    fn supports_bom_crlf_utf16_and_latin1() {
        let windows = format!("\u{feff}{}", SITE.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1: Vec<u8> =
            SITE.replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect();
        for bytes in [SITE.as_bytes(), windows.as_bytes(), &utf16, &latin1] {
            assert_eq!(load_files(&[bytes]).unwrap(), "b=é&\t<;c= ;fs.defaultFS=hdfs://nn:9000;");
        }
    }

    #[test]
    fn supports_xinclude_with_fallback() {
        let outer = br#"<configuration>
            <xi:include href="1.xml"><xi:fallback><property name="x" value="1"/></xi:fallback></xi:include>
            <xi:include href="2.xml"><xi:fallback><property name="y" value="2"/></xi:fallback></xi:include>
        </configuration>"#;
        let inner = br#"<configuration><property name="a" value="0"/></configuration>"#;
        assert_eq!(load_files(&[outer, inner]).unwrap(), "a=0;y=2;");
    }

    #[test]
    fn rejects_malformed_file_with_cause() {
        for (text, cause) in [
            ("", "ends before"),
            (&SITE[..SITE.len() - "</configuration>\n".len()], "ends before"),
            ("<configuration><?xml version='1.0' encoding='latin1'?>", "not at the start"),
            ("<?xml version='>' encoding='latin1'?><configuration/>", "not at the start"),
            ("<project/>", "expected <configuration>"),
            ("<configuration><property></configuration>", "</property>"),
            ("<configuration><property value='1'/></configuration>", "has no <name>"),
            ("<configuration><include href='0.xml'/></configuration>", "more than 64 files"),
            ("<configuration><include href='9.xml'/></configuration>", "is missing"),
        ] {
            let error = load_files(&[text.as_bytes()]).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
