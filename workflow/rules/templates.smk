rule download:
    output:
        "results/work/downloads/{sha256}/{file,table[^/]*}",
    log:
        "results/work/logs/download-{sha256}-{file}.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        url=plan.templates.url,
    message:
        "Fetching {params.url}"
    script:
        "../../scripts/download.py"


rule prepare_template:
    input:
        unpack(work.inputs),
    output:
        "results/work/templates/{key}/template.zip",
    log:
        "results/work/logs/template-{key}.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        spec=work.spec,
    message:
        "Reading and filtering a template"
    script:
        "../../scripts/prepare_template.py"


rule fit_model:
    input:
        unpack(work.inputs),
    output:
        "results/work/models/{key}/model.npz",
    log:
        "results/work/logs/model-{key}.log",
    conda:
        "../../envs/simlib.yaml"
    threads: 1
    resources:
        **needs.of(needs.fit),
    params:
        spec=work.spec,
    message:
        "Fitting {params.spec[simulator]}"
    script:
        "../../scripts/fit_model.py"


rule template_section:
    input:
        templates=list(plan.templates.files.values()),
        stamp=plan.templates.stamp,
    output:
        filters="results/templates/filters.tsv",
        figures=report(
            directory("results/templates/figures"),
            patterns=["{name}.png"],
            caption="../report/templates.rst",
            category="Templates",
        ),
    log:
        "results/work/logs/template-section.log",
    localrule: True
    conda:
        "../../envs/simlib.yaml"
    params:
        names=list(plan.templates.files),
    message:
        "Describing the templates"
    script:
        "../../scripts/template_section.py"
