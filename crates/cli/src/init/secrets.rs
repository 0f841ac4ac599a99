//! Which columns look as if they held secrets. It goes by names alone.

const WORDS: [&str; 23] = [
    "apikey",
    "credential",
    "credentials",
    "cvc",
    "cvv",
    "encrypted",
    "hash",
    "jwt",
    "mfa",
    "otp",
    "pass",
    "passcode",
    "passphrase",
    "passwd",
    "pin",
    "pw",
    "pwd",
    "salt",
    "secrets",
    "ssn",
    "token",
    "totp",
    "digest",
];
const PARTS: [&str; 16] = [
    "accesskey",
    "accesstoken",
    "apikey",
    "authtoken",
    "backupcode",
    "cardnumber",
    "creditcard",
    "encryptionkey",
    "password",
    "privatekey",
    "recoverycode",
    "refreshtoken",
    "sessionid",
    "sessionkey",
    "signingkey",
    "socialsecurity",
];

pub fn looks_secret(column: &str) -> bool {
    let mut spaced = String::new();
    for (character, before) in column.chars().zip(" ".chars().chain(column.chars())) {
        if character.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
    }
    let words: Vec<_> = spaced.split(|c: char| !c.is_alphabetic()).collect();
    let joined = words.concat();
    words.iter().any(|word| WORDS.contains(word) || word.ends_with("secret"))
        || PARTS.iter().any(|part| joined.contains(part))
}

#[cfg(test)]
mod tests {
    use super::looks_secret;

    #[test]
    fn secrets_are_told_from_words_that_only_resemble_them() {
        for name in
            ["password_hash", "PasswordHash", "userpassword", "API Key", "resetToken", "client_secret", "ssn", "token2"]
        {
            assert!(looks_secret(name), "{name}");
        }
        for name in ["passenger", "secretary", "shipping", "hashtag", "tokens_used", "salted", "key", "email"] {
            assert!(!looks_secret(name), "{name}");
        }
    }
}
