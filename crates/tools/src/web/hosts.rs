//! Which URLs may be fetched, and which addresses they may lead to.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hivewright_core::{Invalid, invalid};
use reqwest::Url;

const SETTING: &str = "`allowed_hosts` under `[web]` in hivewright.toml";

pub(super) struct AllowedHosts(Vec<Rule>);

struct Rule {
    host: Host,
    /// Every port is allowed where none is given.
    port: Option<u16>,
}

#[derive(PartialEq)]
enum Host {
    Address(IpAddr),
    Name(String),
    /// The names that end in this suffix, which begins with a dot.
    Under(String),
}

impl Host {
    /// The URL parser has already lowered the case and put numeric hosts such as `0x7f.1` in their usual form.
    fn of(url: &Url) -> Option<Self> {
        let host = url.host_str()?;
        Some(match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => Self::Address(address.to_canonical()),
            Err(_) => Self::Name(host.strip_suffix('.').unwrap_or(host).to_owned()),
        })
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Under(suffix), Self::Name(name)) => name.ends_with(suffix),
            _ => self == other,
        }
    }
}

impl Rule {
    fn parse(entry: &str) -> Option<Self> {
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !entry.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (entry, None),
        };
        let parent = host.strip_prefix("*.");
        let host = parent.unwrap_or(host);
        let has_stray_colon = host.contains(':') && !host.ends_with(']');
        if has_stray_colon || host.starts_with('.') || host.contains(['*', '/', '\\', '@', '?', '#', ',']) {
            return None;
        }
        let host = match (Host::of(&Url::parse(&format!("http://{host}")).ok()?)?, parent) {
            (host, None) => host,
            (Host::Name(name), Some(_)) => Host::Under(format!(".{name}")),
            (_, Some(_)) => return None,
        };
        Some(Self { host, port })
    }
}

impl AllowedHosts {
    pub(super) fn new(entries: &[String]) -> Result<Self, Invalid> {
        let rules = entries.iter().map(|entry| {
            Rule::parse(entry.trim()).ok_or_else(|| {
                invalid!(
                    "{entry:?} in {SETTING} is not a host; \
                     write example.com, *.example.com, example.com:8443 or [::1]:8080"
                )
            })
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    fn lists(&self, host: &Host, port: u16) -> bool {
        self.0.iter().any(|rule| rule.host.covers(host) && rule.port.is_none_or(|only| only == port))
    }

    /// The host and port to look up, if the URL is allowed.
    pub(super) fn check_url<'a>(&self, url: &'a Url) -> Result<(&'a str, u16), Invalid> {
        let ("http" | "https", Some(name), Some(port)) =
            (url.scheme(), url.host_str(), url.port_or_known_default())
        else {
            return Err(invalid!("{}: URLs cannot be fetched; give an http or https URL", url.scheme()));
        };
        if !Host::of(url).is_some_and(|host| self.lists(&host, port)) {
            let entry = url.port().map_or_else(|| name.to_owned(), |port| format!("{name}:{port}"));
            return Err(invalid!("{entry} is not an allowed host; the user can add it to {SETTING}"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid!("the URL holds a user name or password; leave out the part before the @"));
        }
        Ok((name, port))
    }

    /// Whoever owns a name decides where it points, so allowing the name does not open the user's own network.
    pub(super) fn check_address(&self, name: &str, address: SocketAddr) -> Result<(), Invalid> {
        let ip = address.ip().to_canonical();
        let port = address.port();
        let is_listed = self.lists(&Host::Address(ip), port)
            || (ip.is_loopback() && self.lists(&Host::Name("localhost".to_owned()), port));
        if is_listed || !is_internal(ip) {
            return Ok(());
        }
        Err(invalid!(
            "{name} leads to {ip}, which is not a public address; the user can add {} to {SETTING}",
            SocketAddr::new(ip, port)
        ))
    }
}

fn is_internal(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => match ip.octets() {
            // "This network", carrier-grade NAT, protocol assignments, benchmarking, multicast and reserved.
            [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => true,
            _ => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
        },
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64 and 6to4 carry an IPv4 address, which a gateway goes on to.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_internal(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)).into())
            }
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(entries: &[&str]) -> AllowedHosts {
        AllowedHosts::new(&entries.iter().map(|entry| (*entry).to_owned()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_url_is_judged_by_its_real_host_and_port() {
        for (entry, url, allowed) in [
            ("example.com", "https://EXAMPLE.com./a", true),
            ("Example.COM.", "http://example.com:8080", true),
            ("example.com", "https://www.example.com", false),
            ("example.com", "https://example.com.other.test", false),
            ("example.com", "https://example.com@other.test", false),
            ("example.com", "https://example.com:443@other.test", false),
            ("example.com", "https://other.test\\@example.com", false),
            ("example.com", "https://other.test#@example.com", false),
            ("example.com", "https://user:password@example.com", false),
            ("example.com", "ftp://example.com", false),
            ("*.example.com", "https://a.b.example.com", true),
            ("*.example.com", "https://example.com", false),
            ("*.example.com", "https://notexample.com", false),
            ("example.com:443", "https://example.com", true),
            ("example.com:80", "https://example.com", false),
            ("bücher.test", "https://xn--bcher-kva.test", true),
            ("[::1]:8080", "http://[0::1]:8080", true),
            ("[::1]", "http://[::1]:9", true),
            ("example.com", "http://0x7f.1", false),
        ] {
            assert_eq!(hosts(&[entry]).check_url(&url.parse().unwrap()).is_ok(), allowed, "{entry} {url}");
        }
    }

    #[test]
    fn an_allowed_name_may_lead_only_to_public_addresses() {
        let hosts = hosts(&["example.com"]);
        let passes = |ip: &str| hosts.check_address("example.com", SocketAddr::new(ip.parse().unwrap(), 80));
        let internal = "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 \
                        ::1 :: fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for ip in internal.split(' ') {
            assert!(passes(ip).unwrap_err().0.contains("allowed_hosts"), "{ip}");
        }
        for ip in ["203.0.113.7", "172.32.0.1", "2001:db8::1", "::ffff:203.0.113.7", "64:ff9b::cb00:7107"] {
            assert_eq!(passes(ip), Ok(()), "{ip}");
        }
    }

    #[test]
    fn listing_an_internal_address_opens_that_address_alone() {
        for (entry, address, allowed) in [
            ("10.0.0.5", "10.0.0.5:80", true),
            ("10.0.0.5", "10.0.0.6:80", false),
            ("10.0.0.5:80", "10.0.0.5:5432", false),
            ("localhost", "127.0.0.1:80", true),
            ("localhost", "[::1]:80", true),
            ("localhost", "10.0.0.5:80", false),
            ("localhost:80", "127.0.0.1:5432", false),
        ] {
            let verdict = hosts(&["wiki.test", entry]).check_address("wiki.test", address.parse().unwrap());
            assert_eq!(verdict.is_ok(), allowed, "{entry} {address}");
        }
    }
}
