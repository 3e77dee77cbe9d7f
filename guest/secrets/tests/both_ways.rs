//! Every credential here is made up.

use jev_secrets::{MASK, cautious, find, mask};

/// Each line of `cases` has its secrets between « and ». `RANDOM` stands for 40 random characters, and ⏎ for a line end.
#[track_caller]
fn check(cases: &str) {
    let mut wrong = Vec::new();
    for case in cases.trim().lines().map(str::trim) {
        let case = case.replace("RANDOM", "q7ZwK2mXv9Rt4LpB8nYc3HdF6sJg1TaE5uWo0iVb").replace('⏎', "\n");
        let text = case.replace(['«', '»'], "");
        let hide = |(at, part): (usize, &str)| match at % 2 {
            0 => part.to_owned(),
            _ => MASK.to_owned() + &"\n".repeat(part.matches('\n').count()),
        };
        let expected: String = case.split(['«', '»']).enumerate().map(hide).collect();
        if mask(&text) != expected || mask(&expected) != expected {
            wrong.push(format!("{text:?} gives {:?}", mask(&text)));
        }
        let suspects = cautious::find(&text);
        for secret in find(&text) {
            assert!(
                suspects.iter().any(|suspect| suspect.start <= secret.start && secret.end <= suspect.end)
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn tokens_are_known_by_their_prefix() {
    check(
        r"
        key «sk-ant-api03-RANDOM».
        x\n«ghp_RANDOM»
        «hf_aBcDeFgHiJkLmNoPqRsTuVwXyZaBcDeFgH» «glpat-q7ZwK2mXv9-t4LpB8nYc» «AKIAQ7ZWK2MXV3RT4LPB»
        «xoxb-1234567890-1234567890-RANDOM», «SG.RANDOM.RANDOM», «AGE-SECRET-KEY-1RANDOMRANDOM»
        cookie «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.RANDOM»
        https://«hooks.slack.com/services/T0000/B0000/RANDOM»
        task-RANDOM sk-fading-circle-container npm_package_dependencies_typescript_eslint_parser
        sk-ant-xxxxxxxxxxxxxxxxxxxxxxxx ghp_your_personal_access_token_here ASIA_PACIFIC_REGION_NAMES
        sourceMappingURL=data:application/json;base64,eyJ2ZXJzaW9uIjozLCJRANDOM+AIzaRANDOM
        commit 4c1f0e9a7b3d2c5e8f6a1b0d9c7e5f3a2b4d6c8e
        ",
    );
}

#[test]
fn a_private_key_needs_a_body() {
    check(
        r#"
        a⏎«-----BEGIN RSA PRIVATE KEY-----⏎AA⏎-----END RSA PRIVATE KEY-----»⏎b
        1: «-----BEGIN OPENSSH PRIVATE KEY-----⏎2: RANDOM⏎3: RANDOM⏎4: AB==⏎5: -----END OPENSSH PRIVATE KEY-----»
        "pem": "«-----BEGIN PRIVATE KEY-----\nRANDOM\nAB==\n-----END PRIVATE KEY-----»\n", "n": 1
        «-----BEGIN PGP PRIVATE KEY BLOCK-----⏎Version: 2⏎⏎RANDOM⏎-----END PGP PRIVATE KEY BLOCK-----»
        «-----BEGIN EC PRIVATE KEY-----⏎RANDOM⏎RANDOM»⏎[output cut]
        $ tail id⏎«RANDOM⏎AB==⏎-----END PRIVATE KEY-----»
        HEADER = "-----BEGIN PRIVATE KEY-----"⏎FOOTER = "-----END PRIVATE KEY-----"⏎rest
        if pem.startswith("-----BEGIN RSA PRIVATE KEY-----"):⏎    return loadEncryptedPrivateKeyFromTheDefaultLocation(pem)
        -----BEGIN PRIVATE KEY-----⏎...⏎-----END PRIVATE KEY-----
        -----BEGIN CERTIFICATE-----⏎RANDOM⏎-----END CERTIFICATE-----
        "#,
    );
}

#[test]
fn requests_carry_credentials() {
    check(
        r#"
        postgres://me:«pw1»@db/x redis://:«s3cr@t»@cache amqp://app:«swordfish»@mq
        Authorization: Bearer «Zq9.Zq9x»
        {"Authorization": "Basic «dXNlcjpzd29yZGZpc2g=»"}
        sent with bearer «RANDOM»
        curl -s \⏎  -u 'admin:«hunter2»' localhost
        mysql -u root -p«swordfish» shop⏎mysqldump -uapp -p'«hunter2»' shop
        mysql -u root -p shop⏎mysql -u app -p"$DB_PASS"⏎docker run --name mysql -p3306:3306 image⏎find mysql -print
        Cookie: theme=dark; sid=«s%3ARANDOM»; lang=en
        {"Set-Cookie": "session=«RANDOM»; Path=/; Max-Age=86400"}
        {"cookie": "", "page": "/log?commit=RANDOM"}
        cookie: Cookie = request.cookies[name]
        https://host/v1?api_key=«a1b2c3d4e5»&page=2
        git clone https://«RANDOM»@example.org/a ssh://git@example.org
        http://host:80/a@b postgres://user:password@host postgres://${USER}:${PASSWORD}@db mysql://u:%s@h
        raise ValueError("missing bearer token")
        Authorization: Bearer $TOKEN, Authorization: Bearer <token>, "Authorization": f"Bearer {token}"
        Bearer authentication, or Authorization: Bearer YOUR_API_KEY
        docker run -u 1000:1000 image
        "#,
    );
}

#[test]
fn env_files_and_settings_hold_credentials() {
    check(
        r#"
        GITHUB_TOKEN=«0123456789abcdef0123456789abcdef01234567»⏎DB_PASS=«hunter2hunter2»⏎PORT=8080
        PRIVATE_KEY=«0xfefefefefefefefefefefefefefefefe»⏎MY_SECRET=«é1»⏎SMTP_PWD=«swordfish»
        12→export JWT_SECRET="«my-super-secret-key»" # rotated in May
        .env:3:PGPASSWORD=«a(b;c$d&e» psql
        PORT=1\nREDIS_PASSWORD=«swordfish»\nHOST=db
        MAPS_KEY=«RANDOM»⏎SECRET_KEY_BASE=«abc123»⏎API_KEY_2=«abcdefgh»
        aws_secret_access_key = «wJal/K7MDENG/bPxRfiCY+RANDOM»
        spring.datasource.password=«swordfish»
        //registry.example.org/:_authToken=«8f14e45f-ceea-467f-a8d9-1c2b3a4d5e6f»
        Server=db;User Id=sa;Password=«Tr0ub4dor»;Encrypt=true
        password: «hunter2» # yaml⏎POSTGRES_PASSWORD: «swordfish»⏎x-api-key: «a1b2c3d4e5»
        <password>«swordfish»</password>
        login --password=«swordfish» --token «a1b2c3d4e5» --verbose
        SECRET_KEY=«django-insecure-a(8!x$k55@pw#A1b)2C»⏎JWT_SECRET=«a!@#$%^&*()»⏎STRIPE_KEY=«a1b2c3d4»
        - name: DB_PASSWORD⏎  value: "«swordfish»"⏎<add key="Password" value="«swordfish»" />
        machine example.org login me password «hunter2x»⏎my password is «hunter2x», the api key is «RANDOM», the key is secret
        PWD=/home/me⏎OLDPWD=/tmp⏎SSH_AUTH_SOCK=/tmp/ssh-q7ZwK2mXv9/agent.12⏎MAX_TOKENS=4096⏎PASS=0⏎SKIP_AUTH=true
        API_KEY=⏎DB_PASSWORD=changeme⏎TOKEN=your-token-here⏎SECRET=<secret>⏎API_KEY=sk-...⏎API_KEY=xxx
        API_KEY=$OTHER_KEY TOKEN=$(gh auth token) DB_PASSWORD="${DB_PASSWORD:-}" PASSWORD_FILE=secrets.txt
        PRIVATE_KEY=./keys/id.pem⏎TOKEN_TTL=3600⏎PASSWORD_MIN_LENGTH=12⏎PUBLIC_KEY=RANDOM
        token: ${{ secrets.GITHUB_TOKEN }}⏎id-token: write⏎persist-credentials: false
        "#,
    );
}

#[test]
fn literals_in_code_are_credentials() {
    check(
        r#"
        {"password": "«two words»", "n": 1}
        {\"api_key\": \"«a1b2c3d4»\"}
        {"password": "«a\"b1c»"}
        const API_KEY: &str = "«a1b2c3d4e5»";
        connect(user="app", password='«swordfish»')
        os.environ["SERVICE_TOKEN"] = "«RANDOM»"
        define('DB_PASSWORD', '«hunter2x»');
        'client_secret' => '«s3cr3t!»', key := "«RANDOM»"
        "#,
    );
}

#[test]
fn ordinary_code_stays() {
    check(
        r#"
        def login(user: str, password: str) -> bool:
        api_key = os.environ["API_KEY"]⏎secret = load_secret(path, mode)⏎has_secret = True
        Client(api_key=api_key, password=pw2, token=self.token, secret=None)
        create(⏎    password=new_value⏎)
        app.config.update(SECRET_KEY=settings.SECRET_KEY, API_KEY=os.getenv("KEY"))
        password: Option<String>,⏎secret: [u8; 32],⏎token: &'a str,⏎apiKey?: string;⏎secret: Uint8Array
        const token = await getToken();⏎this.password = password2;⏎let secret = b64decode(raw)
        token: OAuth2Token⏎private_key: Ed25519PrivateKey⏎password = hash1⏎secret = data2.value
        TOKEN=os.environ["T"]⏎SECRET_KEY=settings.SECRET_KEY⏎KEY_ALGORITHM=RS256⏎password = 'x' * 8
        if password == "swordfish" or Token::Secret => 1
        type={shown ? "password" : "text"}
        print("password: " + name + "!"); input("Password: ")
        {"password": "Enter your password", "apiKey": "OPENAI_API_KEY", "token": "identifier", "secret": ""}
        apiKey: "test-key", accessToken: `${prefix}-1`, credentials: "same-origin"
        password: The user's password.⏎token: 5 left⏎the secret is out
        <li key="item-1">, key: "ArrowUp", cacheKey: "RANDOM", "key": "images/RANDOM.png"
        "jsonwebtoken": "^9.0.2", "js-tokens": "4.0.0", "password": "1.2.3"
        password = models.CharField(max_length=128)⏎token = tokens[0]⏎secret = a + b
        src/auth/token.rs:12: passed: 120, bypass=true⏎--- PASS: TestTrail8BashBase64LiteralDecoding (0.01s)⏎ max_tokens: 4096
        "#,
    );
}

#[test]
fn caution_takes_whatever_follows_a_label() {
    for (text, masked) in [
        ("password: swordfish", "password: [REDACTED]"),
        ("Authorization: Bearer a.b-c", "Authorization: Bearer [REDACTED]"),
        (r#"{\"api_key\": \"abc\"}"#, r#"{\"api_key\": \"[REDACTED]\"}"#),
        ("sk-only-plain-words-in-it postgres://me:secret@db", "[REDACTED] postgres://me:[REDACTED]@db"),
        ("-----begin private key-----\nodd body", "[REDACTED]\n"),
        ("DB_PASS=hunter2 if password == other", "DB_PASS=[REDACTED] if password == other"),
    ] {
        assert_eq!(cautious::mask(text), masked);
    }
}

/// With quadratic time, each of these would take minutes.
#[test]
fn repeated_openings_are_read_once() {
    for opening in [
        "key=",
        "KEY=\\n",
        "key ",
        "key:\"",
        "sk-",
        "eyJ.",
        "curl ",
        "mysql ",
        "cookie:=",
        "://",
        "token",
        "-----BEGIN PRIVATE KEY-----",
        "bearer",
    ] {
        let text = opening.repeat(50_000) + "\nDB_PASS=hunter2";
        assert!(mask(&text).ends_with("DB_PASS=[REDACTED]"), "{opening}");
    }
}
