use proptest::prelude::*;

use super::{create_home, query_titles};
use crate::sandbox::create_seeded_config;

#[test]
fn query_creates_no_files_when_store_is_missing() {
    let (home, knowledge) = create_home();
    assert_eq!(home.run_internos("knowledge query anything").assert_success().stdout, "");
    assert!(!knowledge.path.exists());
}

#[test]
fn query_refreshes_index_when_files_change() {
    let (home, knowledge) = create_home();
    knowledge.write("facts/FACT-001-a.md", "# Apples\n");
    knowledge.write("facts/FACT-002-b.md", "# Cherries\n");
    assert_eq!(query_titles(&home, "apple"), ["Apples"]);
    knowledge
        .run_shell(
            "cp -p facts/FACT-001-a.md old; echo '# Lemons' >facts/FACT-001-a.md; touch -r old facts/FACT-001-a.md",
        )
        .assert_success();
    assert_eq!((query_titles(&home, "apple").len(), query_titles(&home, "lemon").len()), (0, 1));
    knowledge.run_shell("mv facts/FACT-001-a.md facts/FACT-009-a.md; rm facts/FACT-002-b.md").assert_success();
    assert!(query_titles(&home, "cherry").is_empty());
    let expected_output = home.run_internos("knowledge query lemon --files").assert_success().stdout.clone();
    assert_eq!(expected_output, format!("#FACT-009,0.67,{}/facts/FACT-009-a.md\n", knowledge.as_str()));
    for corruption_script in
        ["for f in .index/*.db; do echo junk >$f; done", "rm -r .index", "rm -r .index; touch .index"]
    {
        knowledge.run_shell(corruption_script).assert_success();
        assert_eq!(home.run_internos("knowledge query lemon --files").assert_success().stdout, expected_output);
    }
}

#[test]
fn query_applies_ranking_limit_and_threshold() {
    let (home, _) = create_home();
    for fact in ["Cache --body 'holds tokens'", "'Token rotation'", "'Tokens expire'", "'Café 数据库连接池'"] {
        home.run_internos(&format!("knowledge add {fact}")).assert_success();
    }
    assert_eq!(query_titles(&home, "rotating tokens -n 1"), ["Token rotation"]);
    assert_eq!(query_titles(&home, "token").last().unwrap(), "Cache");
    assert!(query_titles(&home, "token --min-score 0.9").is_empty());
    for query in ["CAFE", "连接池", "FACT-004"] {
        assert_eq!(query_titles(&home, query), ["Café 数据库连接池"]);
    }
    for query in ["'chocolate cake'", "statement evidence", "'what is the'", "''"] {
        assert!(query_titles(&home, query).is_empty(), "{query}");
    }
    home.run_internos("knowledge query x --min-score 7").assert_exit_code(2);
}

#[test]
fn query_reports_unreadable_files_and_searches_others() {
    let (home, knowledge) = create_home();
    home.run_internos("knowledge add apples").assert_success();
    knowledge.write("facts/FACT-002-yaml.md", "---\ntags: [open\n---\napples");
    knowledge.write("facts/FACT-003-huge.md", "apples ".repeat(200_000));
    home.write("private.md", "# Private apples\n");
    knowledge
        .run_shell("ln -s ../../private.md facts/FACT-004-out.md; ln -s loop.md facts/loop.md; mkfifo facts/pipe.md")
        .assert_success();
    for _ in 0..2 {
        let output = home
            .run_internos("knowledge query apples")
            .assert_success()
            .assert_contains("FACT-001")
            .assert_not_contains("Private");
        output
            .assert_contains("FACT-002-yaml.md: line 2")
            .assert_contains("1 MiB")
            .assert_contains("resolves outside")
            .assert_contains("loop.md")
            .assert_contains("pipe.md");
    }
}

#[test]
fn query_accepts_arbitrary_text() {
    let (home, _) = create_home();
    home.run_internos("knowledge add apples").assert_success();
    let long_query: String = (0..5000).map(|n| format!("w{n} ")).collect();
    home.run("git-internos", ["knowledge", "query", &long_query]).assert_success();
    assert_eq!(query_titles(&home, r#"'-apples" AND (* OR NOT ^:'"#), ["apples"]);
    proptest!(create_seeded_config(60), |(text in r#"(\PC|["*^:(){}+-]|NEAR|AND| ){0,12}"#)| {
        home.run("git-internos", ["knowledge", "query", "--", &text]).assert_success().assert_not_contains("warning");
    });
}

#[test]
fn query_matches_words_of_compound_name() {
    let (home, _) = create_home();
    for title in ["refreshAccessToken", "parseHTTPHeaders", "listURLs", "max_retry_count", "OAuth2Client"] {
        home.run_internos(&format!("knowledge add {title}")).assert_success();
    }
    for (query, expected) in [
        ("'refresh access token'", "refreshAccessToken"),
        ("refresh_access_token", "refreshAccessToken"),
        ("refreshaccesstoken", "refreshAccessToken"),
        ("AccessToken", "refreshAccessToken"),
        ("'http header'", "parseHTTPHeaders"),
        ("url", "listURLs"),
        ("maxRetryCount", "max_retry_count"),
        ("'oauth2 client'", "OAuth2Client"),
    ] {
        assert_eq!(query_titles(&home, query), [expected], "{query}");
    }
}
