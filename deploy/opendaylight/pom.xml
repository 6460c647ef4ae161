<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the libraries. Maven only fetches them: javac compiles src/ by itself. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>qtrunk</groupId>
  <artifactId>qtrunk-opendaylight</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.lighty.core</groupId>
        <artifactId>dependency-versions</artifactId>
        <version>21.1.0</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>io.lighty.core</groupId>
      <artifactId>lighty-controller</artifactId>
      <version>21.1.0</version>
    </dependency>
    <dependency>
      <groupId>io.lighty.modules</groupId>
      <artifactId>lighty-netconf-sb</artifactId>
      <version>21.1.0</version>
    </dependency>
    <dependency>
      <groupId>io.lighty.modules</groupId>
      <artifactId>lighty-restconf-nb-community</artifactId>
      <version>21.1.0</version>
    </dependency>
    <dependency>
      <groupId>io.lighty.resources</groupId>
      <artifactId>singlenode-configuration</artifactId>
      <version>21.1.0</version>
    </dependency>
  </dependencies>
</project>
