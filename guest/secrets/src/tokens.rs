//! Tokens that a service marks with a prefix.
//!
//! The prefixes and lengths are those of gitleaks 8.30 (MIT, <https://github.com/gitleaks/gitleaks>),
//! with a few that it lacks. One pass serves them all, and nothing is compiled at start-up.

use std::ops::Range;

use crate::{run, starts_word, values};

/// What a token may hold besides letters and digits.
const WORD: &str = "_-";
const DOTTED: &str = "_-.";
const BASE64: &str = "_-+/=";

/// The start of a JSON Web Token, and of any other JSON object in base64.
const JWT: &str = "eyJ";
const AWS: &[&str] = &["AKIA", "ASIA", "ABIA", "ACCA"];

/// Prefixes, the fewest characters that follow them in a real token, and those characters.
#[rustfmt::skip]
const SHAPES: &[(&[&str], usize, &str)] = &[
    (AWS, 16, WORD),
    (&["sk-", "sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_"], 16, WORD),
    (&["sm_aat_", "sm_pat_", "sm_sat_", "LTAI", "NRJS-", "FLWSECK_TEST-", "FLWSECK-"], 16, WORD),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "GR1348941", "GOCSPX-"], 20, WORD),
    (&["glpat-", "glrt-"], 20, DOTTED),
    (&["glcbt-", "gldt-", "glffct-", "glft-", "glimt-", "glagent-", "gloas-", "glptt-", "glsoat-"], 20, WORD),
    (&["xoxa-", "xoxb-", "xoxe-", "xoxo-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "sq0atp-", "sq0csp-"], 20, WORD),
    (&["NRAK-", "NRII-", "whsec_", "tvly-", "sb_secret_"], 27, WORD),
    (&["hf_", "api_org_", "dapi", "glsa_", "ico-", "p8e-", "shpat_", "shpca_", "shppa_", "shpss_"], 30, WORD),
    (&["pscale_tkn_", "pscale_oauth_", "pscale_pw_", "dp.pt.", "dp.st.", "ya29.", "dt0c01."], 32, DOTTED),
    (&["AIza", "AQVN", "npm_", "pnu_", "r8_", "nvapi-", "dckr_pat_"], 35, WORD),
    (&["fo1_", "lin_api_", "ntn_", "pul-", "sgp_", "sha256~", "shippo_live_", "shippo_test_", "sbp_"], 40, WORD),
    (&["squ_", "sqp_", "sqa_", "duffel_live_", "duffel_test_", "pplx-", "rubygems_", "tk-us-", "gsk_"], 40, WORD),
    (&["glc_", "sntrys_", "hooks.slack.com/services/", "hooks.slack.com/workflows/"], 40, BASE64),
    (&["hooks.slack.com/triggers/", "discord.com/api/webhooks/", "webhook.office.com/webhookb2/"], 40, "_-/@"),
    (&["AGE-SECRET-KEY-1", "CLOJARS_", "EZAK", "EZTK", "HRKU-", "PMAK-", "pypi-AgE", "tfp_", "xai-"], 50, WORD),
    (&["AKCp", "cmVmd", "doo_v1_", "dop_v1_", "dor_v1_", "dnkey-", "fio-u-", "rdme_", "sntryu_"], 59, WORD),
    (&["s-s4t2ud-", "s-s4t2af-", "xkeysib-"], 64, WORD),
    (&["SG.", "hvs.", "hvb.", "atlasv1.", "xoxe.", JWT], 40, DOTTED),
    (&["ABSK", "ATATT3", "EAAC", "EAAM", "bedrock-api-key-", "eyJrIjoi", "ops_eyJ"], 70, BASE64),
    (&["fm1a_", "fm1r_", "fm2_"], 100, BASE64),
];

/// Which hashes of three bytes a prefix begins with. Most words are ruled out by this alone.
static OPENINGS: [bool; 1 << 13] = {
    let (mut openings, mut shape) = ([false; _], 0);
    while shape < SHAPES.len() {
        let mut prefixes = SHAPES[shape].0;
        while let [prefix, rest @ ..] = prefixes {
            openings[opening(prefix.as_bytes())] = true;
            prefixes = rest;
        }
        shape += 1;
    }
    openings
};

const fn opening(bytes: &[u8]) -> usize {
    (u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]).wrapping_mul(0x9e37_79b1) >> 19) as usize
}

pub struct Token {
    pub range: Range<usize>,
    prefix: &'static str,
}

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    prefixed(text).filter(|token| token.is_issued(text)).map(|token| token.range)
}

/// Every word with such a prefix and length.
pub fn prefixed(text: &str) -> impl Iterator<Item = Token> {
    let mut done = 0;
    text.as_bytes().windows(3).enumerate().filter_map(move |(at, bytes)| {
        let may_open = OPENINGS[opening(bytes)] && bytes[0].is_ascii();
        let token = (may_open && at >= done && starts_word(text, at)).then(|| read(text, at))??;
        done = token.range.end;
        Some(token)
    })
}

fn read(text: &str, at: usize) -> Option<Token> {
    let rest = &text.as_bytes()[at..];
    let opens = |prefix: &&&str| prefix.as_bytes()[0] == rest[0] && rest.starts_with(prefix.as_bytes());
    let shapes = SHAPES.iter().filter_map(|(prefixes, least, marks)| {
        let prefix = prefixes.iter().find(opens)?;
        let is_inside = |character: char| character.is_ascii_alphanumeric() || marks.contains(character);
        let rest = text[run(text, at + prefix.len(), is_inside)].trim_end_matches('.');
        (rest.len() >= *least).then(|| Token { range: at..at + prefix.len() + rest.len(), prefix })
    });
    shapes.max_by_key(|token| token.prefix.len())
}

impl Token {
    /// As opposed to a long name, a placeholder, or a stretch of base64 that happens to begin so.
    fn is_issued(&self, text: &str) -> bool {
        let rest = &text[self.range.start + self.prefix.len()..self.range.end];
        let is_in_base64 = self.prefix.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && text[..self.range.start].ends_with(['+', '/']);
        match self.prefix {
            JWT => rest.contains(".ey"),
            _ if is_in_base64 || values::is_placeholder(rest) => false,
            prefix if AWS.contains(&prefix) => {
                rest.len() == 16
                    && rest.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            }
            _ => values::is_generated(rest) || rest.split(['_', '-', '.', '/']).any(|part| part.len() >= 20),
        }
    }
}
